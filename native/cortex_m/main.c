/* Runs each stage that has C on an export's golden input, and dumps its output for isp export --check.
 * Recognition starts from the golden descriptors, which have no C, and goes on from its own results. */
#include "isp.h"
#include "isp_model.h"
#include "semihosting.h"

#ifndef ISP_WORD_RULE
#error "The C kernels do not cover the precision table of this export."
#endif

#define LOAD(stage, array) host_read(GOLDEN "/" stage ".bin", array, sizeof array)
#define DUMP(stage, array) host_write(DUMPS "/" stage ".bin", array, sizeof array)

enum { SCALAR = 0, VIEW_PIXELS = 320 * 240 };

static void front_end(void)
{
#ifdef ISP_FRONT_PLAN /* a linear RGB frame has none */
    ISP_FRONT_SCRATCH;
    static const isp_front_plan plan = ISP_FRONT_PLAN;
    static uint8_t frame[ISP_FRAME_BYTES] __attribute__((aligned(2))), valid[VIEW_PIXELS];
    static int16_t view[3 * VIEW_PIXELS];
    isp_front_counts counts;
    LOAD("input", frame);
    isp_front_end(SCALAR, &plan, frame, ISP_FRAME_STRIDE, view, valid, &counts);
    DUMP("downscale", view);
    DUMP("valid", valid);
#endif
}

#define FEATURE_NUMBER(prefix, stage, lanes) FEATURE_##prefix,
enum { ISP_FEATURES(FEATURE_NUMBER) FEATURES };

#define TABLE(prefix, name) isp_table_##prefix##_##name

#define RECOGNISE(prefix, stage, lanes)                                                                     \
    {                                                                                                       \
        enum { LENGTH = TABLE(prefix, basis_columns), DIMENSIONS = TABLE(prefix, basis_rows) };             \
        static int16_t descriptors[LENGTH * lanes], points[DIMENSIONS * lanes];                             \
        static int16_t scratch[32 * (LENGTH + DIMENSIONS)];                                                 \
        static int32_t nearest[lanes], histogram[TABLE(prefix, support_rows)];                              \
        LOAD(stage, descriptors);                                                                           \
        isp_project(SCALAR, descriptors, LENGTH, lanes, TABLE(prefix, basis), TABLE(prefix, basis_offsets), \
                    DIMENSIONS, &word_rule, scratch, points);                                               \
        DUMP(stage "_pca", points);                                                                         \
        isp_nearest(SCALAR, points, DIMENSIONS, lanes, TABLE(prefix, vocabulary),                           \
                    TABLE(prefix, vocabulary_offsets), TABLE(prefix, vocabulary_rows), scratch, nearest);   \
        DUMP(stage "_nearest", nearest);                                                                    \
        for (size_t i = 0; i < TABLE(prefix, patches_rows); i++)                                            \
            histogram[nearest[TABLE(prefix, patches)[i]]]++;                                                \
        for (size_t i = 0; i < TABLE(prefix, support_rows); i++)                                            \
            histogram[i] = TABLE(prefix, bin_values)[histogram[i]];                                         \
        DUMP(stage "_words", histogram);                                                                    \
        isp_chi2_counts(SCALAR, histogram, TABLE(prefix, support_rows), TABLE(prefix, support),             \
                        TABLE(prefix, support_totals), ISP_SUPPORT_VECTORS, isp_table_reciprocals,          \
                        ISP_RECIPROCAL_FRACTION, distances[FEATURE_##prefix]);                              \
    }

static void recognise(void)
{
    static const isp_rule word_rule = ISP_WORD_RULE;
    static int32_t distances[FEATURES][ISP_SUPPORT_VECTORS];
    ISP_FEATURES(RECOGNISE)
    DUMP("chi2", distances);
}

int main(void)
{
    front_end();
    recognise();
    return 0;
}
