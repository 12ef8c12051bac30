/* What a check is written with. A check makes seeded inputs and calls one kernel. The harness runs it
 * once with the scalar code and once with a variant, then compares the blocks of the two runs. */
#ifndef ISP_CHECK_TRIAL_H
#define ISP_CHECK_TRIAL_H

#include "dsp.h"

typedef struct {
    const char *name;
    void (*run)(const isp_dsp *dsp, unsigned cpu);
    unsigned trials;
} check;

/* Each ends with an entry that has no name. */
extern const check front_checks[], recognise_checks[];

/* A number from low to high, both included. */
int64_t between(int64_t low, int64_t high);
/* The same, but by trial: spread out, only the two ends, or all near one end. */
int64_t sample(int64_t low, int64_t high);
/* A size or a mode, with small ones favoured; when timing, `typical`. */
size_t choose(size_t low, size_t high, size_t typical);

typedef enum { EXACT, CLOSE_FLOATS, SCRATCH } agreement;

/* Zeroed memory that lasts for the trial, aligned to `size` and no more. */
void *block(const char *name, size_t count, size_t size, agreement wanted);

#define BLOCK(type, name, count) type *const name = block(#name, count, sizeof(type), EXACT)
#define SAMPLES(type, name, count, low, high) \
    BLOCK(type, name, count);                 \
    for (size_t at = 0; at < (size_t)(count); at++) name[at] = (type)sample(low, high)
/* Filled with noise, so that a missing store shows. */
#define OUTPUT(type, name, count) SAMPLES(type, name, count, 1, 127)

/* Runs the statement after it once, or when timing again and again. */
#define MEASURED while (next_call())
int next_call(void);

/* For the harness. */
void begin_trial(unsigned seed, int timed);
void begin_variant(void);         /* sets the scalar run's blocks aside, and starts the same trial again */
int report_difference(void);      /* prints the first difference or stray write; 0 if there is none */
double fastest_microseconds(void);

#endif
