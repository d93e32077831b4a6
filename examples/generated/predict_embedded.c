/* Predicts churned (no or yes).
 * Compiled by treecc 0.3.0 from model 117c6912.
 * One tree with 6 leaves, trained on 2,000 rows.
 *
 * C99 or C++ for microcontrollers. Include this file where it is used. It keeps nothing in RAM, and
 * functions that are not called take no space.
 */

#ifndef TREECC_INCLUDED
#define TREECC_INCLUDED

#include <math.h>
#include <stdint.h>

#define TREECC_MODEL_ID "117c6912"
#define TREECC_N_LABELS 2

enum {
    TREECC_LABEL_NO,
    TREECC_LABEL_YES,
};

/* A field of categories holds one of its own constants, or one of these two. */
enum { TREECC_MISSING, TREECC_UNSEEN };
enum {
    TREECC_CONTRACT_MONTHLY = 2,
    TREECC_CONTRACT_ONE_YEAR,
    TREECC_CONTRACT_TWO_YEARS,
};
enum {
    TREECC_PLAN_BASIC = 2,
    TREECC_PLAN_PREMIUM,
    TREECC_PLAN_STANDARD,
};
enum {
    TREECC_PAYMENT_CARD = 2,
    TREECC_PAYMENT_DIRECT_DEBIT,
    TREECC_PAYMENT_INVOICE,
};
enum {
    TREECC_REGION_EAST = 2,
    TREECC_REGION_NORTH,
    TREECC_REGION_SOUTH,
    TREECC_REGION_WEST,
};

/* A missing float is NAN. */
typedef struct {
    uint8_t contract;
    uint8_t plan;
    uint8_t payment;
    uint8_t region;
    float tenure_months;
    float monthly_fee;
    float support_calls;
    float satisfaction;
} treecc_row;

/* Floats are compared as the integers that have the same bits, which is exact, and much smaller and
 * quicker than floating point in software. Each limit is the largest float that the model's own
 * threshold lets pass. `volatile` keeps the compiler from copying the load of *x into every test. */
static inline uint32_t treecc_bits(float x) {
    union { float number; uint32_t bits; } both;
    both.number = x;
    return both.bits;
}

static inline int treecc_is_nan(const volatile float *x) {
    return (treecc_bits(*x) & 0x7FFFFFFF) > 0x7F800000;
}

/* Whether *x <= limit. As integers, negative floats are in reverse order, and NAN is beyond both ends. */
static inline uint8_t treecc_at_most(const volatile float *x, float limit) {
    const uint32_t bits = treecc_bits(*x), limit_bits = treecc_bits(limit);
    if (bits < 0x80000000) return limit_bits < 0x80000000 && bits <= limit_bits;
    return bits <= 0xFF800000 && bits >= limit_bits;
}

/* Whether *x > limit. As integers, negative floats are in reverse order, and NAN is beyond both ends. */
static inline uint8_t treecc_above(const volatile float *x, float limit) {
    const uint32_t bits = treecc_bits(*x), limit_bits = treecc_bits(limit);
    if (bits >= 0x80000000) return bits < limit_bits;
    return bits <= 0x7F800000 && (limit_bits >= 0x80000000 || bits > limit_bits);
}

/* An AVR would copy an ordinary constant into RAM, and reads its flash by special instructions. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define TREECC_IN_FLASH PROGMEM
#define TREECC_READ(item) ((float)pgm_read_float(&(item)))
#else
#define TREECC_IN_FLASH
#define TREECC_READ(item) (item)
#endif

/* The probability of each label, for each kind of leaf. */
static const float treecc_leaves[][2] TREECC_IN_FLASH = {
    {0.914f, 0.086f},
    {0.1779661f, 0.8220339f},
    {0.28865978f, 0.7113402f},
    {0.21917808f, 0.7808219f},
    {0.5878378f, 0.41216215f},
    {0.9799427f, 0.020057306f},
};

/* Returns the label. */
static inline int treecc_predict(const treecc_row *row) {
    if (row->contract == TREECC_CONTRACT_ONE_YEAR || row->contract == TREECC_CONTRACT_TWO_YEARS) return TREECC_LABEL_NO;
    if (treecc_at_most(&row->satisfaction, 3.5f)) return TREECC_LABEL_YES;
    if (treecc_at_most(&row->tenure_months, 6.5f)) return TREECC_LABEL_YES;
    if (treecc_above(&row->support_calls, 3.5f)) return TREECC_LABEL_YES;
    return TREECC_LABEL_NO;
}

/* Returns the position of the row's leaf in treecc_leaves. */
static inline int treecc_leaf(const treecc_row *row) {
    if (row->contract == TREECC_CONTRACT_ONE_YEAR || row->contract == TREECC_CONTRACT_TWO_YEARS) return 0;
    if (treecc_at_most(&row->satisfaction, 3.5f)) return 1;
    if (treecc_at_most(&row->tenure_months, 6.5f)) return 2;
    if (treecc_above(&row->support_calls, 3.5f)) return 3;
    if (treecc_above(&row->monthly_fee, 70.064995f)) return 4;
    return 5;
}

/* Fills in each label's probability. Returns 0. */
static inline int treecc_predict_proba(const treecc_row *row, float probabilities[TREECC_N_LABELS]) {
    const int leaf = treecc_leaf(row);
    for (int label = 0; label < TREECC_N_LABELS; label++) {
        probabilities[label] = TREECC_READ(treecc_leaves[leaf][label]);
    }
    return 0;
}

#endif
