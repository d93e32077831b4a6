/* Predicts churned (no or yes).
 * Compiled by treecc 0.2.0 from model 117c6912.
 * One tree with 6 leaves, trained on 2,000 rows.
 *
 * C99; link with -lm. Include this file, or compile it alone and, where it is used, define
 * TREECC_DECLARATIONS_ONLY before including it. It allocates nothing and keeps no state.
 */

#ifndef TREECC_DECLARED
#define TREECC_DECLARED

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TREECC_N_TREES 1
#define TREECC_N_LABELS 2

/* A missing number is NAN. Text is UTF-8, and missing if NULL or empty. */
typedef struct {
    const char *contract;
    double tenure_months;
    double monthly_fee;
    double support_calls;
    double satisfaction;
} treecc_row;

extern const char *const treecc_labels[TREECC_N_LABELS];

/* The position of the predicted label in treecc_labels. */
int treecc_predict(const treecc_row *row);

/* Fills in each label's probability. Returns 0. */
int treecc_predict_proba(const treecc_row *row, double probabilities[TREECC_N_LABELS]);

/* Fills in the id of the leaf reached in each tree. Returns 0. */
int treecc_leaves(const treecc_row *row, long leaves[TREECC_N_TREES]);

/* treecc_predict for an array of rows. Returns 0. */
size_t treecc_predict_batch(const treecc_row *rows, size_t n_rows, int *labels);

/* Likewise, with TREECC_N_LABELS probabilities for each row, one row after another. */
size_t treecc_predict_proba_batch(const treecc_row *rows, size_t n_rows, double *probabilities);

#ifdef __cplusplus
}
#endif

#endif

#ifndef TREECC_DECLARATIONS_ONLY

#include <math.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "NAN stands for a missing value here: compile without -ffast-math"
#endif

/* Each column's place in `x`, then each column's categories. */
enum {
    kContract, kTenureMonths, kMonthlyFee, kSupportCalls, kSatisfaction,
};
enum { kContractMonthly, kContractOneYear, kContractTwoYears };
enum { kLabelNo, kLabelYes };

typedef struct {
    long id;
    int label;
    double values[2]; /* the probability of each label */
} Leaf;

static Leaf tree_0(const double *x) {
    if (x[kContract] == kContractOneYear || x[kContract] == kContractTwoYears) {
        return (Leaf){2, kLabelNo, {0.914, 0.086}};
    }
    if (x[kSatisfaction] <= 3.5) {
        return (Leaf){3, kLabelYes, {0.17796610169491525, 0.8220338983050848}};
    }
    if (x[kTenureMonths] <= 6.5) {
        return (Leaf){5, kLabelYes, {0.28865979381443296, 0.711340206185567}};
    }
    if (x[kSupportCalls] > 3.5) {
        return (Leaf){8, kLabelYes, {0.2191780821917808, 0.7808219178082192}};
    }
    if (x[kMonthlyFee] > 70.065) {
        return (Leaf){10, kLabelNo, {0.5878378378378378, 0.41216216216216217}};
    }
    return (Leaf){9, kLabelNo, {0.9799426934097422, 0.02005730659025788}};
}

typedef struct {
    const char *text;
    int code;
} Text;

/* The exact texts come first, then those that match in any case. Each part is sorted by bytes. */
typedef struct {
    const Text *texts;
    long n_exact, n_any_case;
    int trims;
} Spellings;

enum { N_INPUTS = 5 };
enum { MISSING = -2 };
static const Text KNOWN_CONTRACT_texts[] = {
    {"monthly", kContractMonthly},
    {"one year", kContractOneYear},
    {"two years", kContractTwoYears},
};
static const Spellings KNOWN_CONTRACT = {
    .texts = KNOWN_CONTRACT_texts, .n_exact = 0, .n_any_case = 3, .trims = 1,
};

/* As strcmp, for the bytes from `start` up to `end`. */
static int compare_text(const char *start, const char *end, int lowers, const char *other) {
    for (; start < end; start++, other++) {
        int byte = (unsigned char)*start;
        if (lowers && byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
        if (byte != (unsigned char)*other) return byte - (unsigned char)*other;
    }
    return -(unsigned char)*other;
}

/* A category's code, NAN if it is missing, or -1 if training never saw it. */
static double text_code(const char *start, Spellings known) {
    const char *end = start;
    if (!start) return NAN;
    while (*end) end++;
    while (known.trims && *start == ' ') start++;
    while (known.trims && end > start && end[-1] == ' ') end--;
    if (start == end) return NAN;
    for (int lowers = 0; lowers < 2; lowers++) {
        long first = lowers * known.n_exact, last = known.n_exact + lowers * known.n_any_case;
        while (first < last) {
            const long middle = first + (last - first) / 2;
            const Text found = known.texts[middle];
            const int order = compare_text(start, end, lowers, found.text);
            if (order == 0) return found.code == MISSING ? (double)NAN : (double)found.code;
            if (order > 0) first = middle + 1;
            else last = middle;
        }
    }
    return -1;
}

/* The row as the trees see it: numbers as they are, and categories as their codes. */
static const double *read_row(const treecc_row *row, double x[N_INPUTS]) {
    x[kContract] = text_code(row->contract, KNOWN_CONTRACT);
    x[kTenureMonths] = row->tenure_months;
    x[kMonthlyFee] = row->monthly_fee;
    x[kSupportCalls] = row->support_calls;
    x[kSatisfaction] = row->satisfaction;
    return x;
}

static Leaf find_leaf(int tree_number, const double *x) {
    (void)tree_number;
    return tree_0(x);
}

const char *const treecc_labels[TREECC_N_LABELS] = {"no", "yes"};

int treecc_predict(const treecc_row *row) {
    double x[N_INPUTS];
    return find_leaf(0, read_row(row, x)).label;
}

int treecc_predict_proba(const treecc_row *row, double probabilities[TREECC_N_LABELS]) {
    double x[N_INPUTS];
    const Leaf leaf = find_leaf(0, read_row(row, x));
    for (int i = 0; i < TREECC_N_LABELS; i++) probabilities[i] = leaf.values[i];
    return 0;
}

int treecc_leaves(const treecc_row *row, long leaves[TREECC_N_TREES]) {
    double x[N_INPUTS];
    read_row(row, x);
    for (int tree = 0; tree < TREECC_N_TREES; tree++) {
        leaves[tree] = find_leaf(tree, x).id;
        if (leaves[tree] < 0) return -1;
    }
    return 0;
}

size_t treecc_predict_batch(const treecc_row *rows, size_t n_rows, int *labels) {
    for (size_t row = 0; row < n_rows; row++) labels[row] = treecc_predict(&rows[row]);
    return 0;
}

size_t treecc_predict_proba_batch(const treecc_row *rows, size_t n_rows, double *probabilities) {
    for (size_t row = 0; row < n_rows; row++) {
        treecc_predict_proba(&rows[row], &probabilities[row * TREECC_N_LABELS]);
    }
    return 0;
}

#endif
