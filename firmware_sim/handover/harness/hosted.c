/* The platform of a machine with a libc. */
#include <stdio.h>
#include <stdlib.h>

#include "platform.h"

file file_open(const char *name) { return (file)fopen(name, "rb"); }

size_t file_read(file from, void *data, size_t bytes) { return fread(data, 1, bytes, (FILE *)from); }

void file_seek(file in, size_t place) { fseek((FILE *)in, (long)place, SEEK_SET); }

void file_close(file done) { fclose((FILE *)done); }

void print(const char *text) { fputs(text, stdout); }

void quit(bool failed) { exit(failed); }

void restart_count(void) { fail("instructions are counted under an emulator. ", "Give make a CPU."); }

uint64_t instructions(void) { return 0; }
