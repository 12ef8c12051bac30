# Checks and times the C kernels without Python; see docs/native.md. `pip install` builds the extension.

CROSS ?= aarch64-linux-gnu-
EMULATOR ?= qemu-aarch64 -cpu cortex-a72
KERNEL ?=
OUT := ../build/native

KERNELS := $(wildcard *.c)
HARNESS := $(wildcard check/*.c)
INPUTS := $(wildcard *.h check/*.h) Makefile
STRICT := -std=c99 -Wall -Wextra -Werror
FREESTANDING := $(STRICT) -O3 -ffreestanding -fno-stack-protector -nostdlib -r
# Every check has the same arguments, and uses one of them.
HOSTED := $(STRICT) -Wno-unused-parameter -I.
SANITISERS := -g -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: check check-host check-aarch64 time clean
.DELETE_ON_ERROR:

check: check-host check-aarch64

check-host: $(OUT)/check-sanitised $(OUT)/check-host
	$(OUT)/check-sanitised $(KERNEL)
	$(OUT)/check-host $(KERNEL)

check-aarch64: $(OUT)/check-aarch64
	$(EMULATOR) $< $(KERNEL)

time: $(OUT)/check-host
	$< --time $(KERNEL)

clean:
	rm -rf $(OUT)

$(OUT)/%-host $(OUT)/%-host.o: COMPILE = $(CC)
$(OUT)/%-host.o: NM = nm
$(OUT)/%-aarch64 $(OUT)/%-aarch64.o: COMPILE = $(CROSS)gcc -march=armv8-a -mtune=cortex-a72 -static
$(OUT)/%-aarch64.o: NM = $(CROSS)nm

# All kernels in one object, from the compiler's own headers alone. It may hold code and constants, but
# no undefined symbol and no variable.
$(OUT)/kernels-host.o $(OUT)/kernels-aarch64.o: $(KERNELS) $(INPUTS) | $(OUT)
	$(COMPILE) $(FREESTANDING) -nostdinc -isystem "$$($(COMPILE) -print-file-name=include)" $(KERNELS) -o $@
	$(NM) $@ > $@.symbols
	@if grep -v ' [TtRr] ' $@.symbols; then echo "$@ is not freestanding: see the symbols above"; exit 1; fi

$(OUT)/check-host $(OUT)/check-aarch64: $(OUT)/check-%: $(OUT)/kernels-%.o $(HARNESS)
	$(COMPILE) $(HOSTED) -O2 $^ -lm -o $@

$(OUT)/check-sanitised: $(KERNELS) $(HARNESS) $(INPUTS) | $(OUT)
	$(CC) $(HOSTED) -O1 $(SANITISERS) $(KERNELS) $(HARNESS) -lm -o $@

$(OUT):
	mkdir -p $@
