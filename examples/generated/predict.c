/* Predicts churned (no or yes).
 * Compiled by treecc 0.3.0 from model 117c6912.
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

#define TREECC_MODEL_ID "117c6912"
#define TREECC_N_TREES 1
#define TREECC_N_LABELS 2

/* The model's columns. A missing number is NAN. Text is UTF-8, and missing if NULL or empty. */
typedef struct {
    const char *contract;
    const char *plan;
    const char *payment;
    const char *region;
    double tenure_months;
    double monthly_fee;
    double support_calls;
    double satisfaction;
} treecc_row;

extern const char *const treecc_labels[TREECC_N_LABELS];

/* Returns the position of the row's label in treecc_labels. */
int treecc_predict(const treecc_row *row);

/* Fills in each label's probability. Returns 0. */
int treecc_predict_proba(const treecc_row *row, double probabilities[TREECC_N_LABELS]);

/* Fills in the id of the leaf reached in each tree. Returns 0. */
int treecc_leaves(const treecc_row *row, long leaves[TREECC_N_TREES]);

/* Predicts an array of rows. Returns 0. */
size_t treecc_predict_batch(const treecc_row *rows, size_t n_rows, int *labels);

/* Likewise, with TREECC_N_LABELS probabilities for each row, one row after another. */
size_t treecc_predict_proba_batch(const treecc_row *rows, size_t n_rows, double *probabilities);

/* One value of a record: text for a text column, and otherwise a number. */
typedef struct {
    const char *column, *text;
    double number;
} treecc_cell;

/* Fills every field from the cell with its column's name. Returns NULL, or else the name of a
 * column that is tested but absent, or whose value has the wrong type. */
const char *treecc_fill_row(treecc_row *row, const treecc_cell *cells, size_t n_cells);

#ifdef __cplusplus
}
#endif

#endif

#ifndef TREECC_DECLARATIONS_ONLY

#include <float.h>
#include <math.h>
#include <string.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "NAN stands for a missing value here: compile without -ffast-math"
#endif
#if DBL_MANT_DIG < 53
#error "a double is too short for the thresholds here: compile the model with --embedded"
#endif
/* This fails under -fsingle-precision-constant, which would round the thresholds. */
typedef char treecc_needs_double_constants[sizeof(1.0) == sizeof(double) ? 1 : -1];

/* The codes of each column's categories. */
enum { kContractMonthly, kContractOneYear, kContractTwoYears };

enum { kLabelNo, kLabelYes };

typedef struct {
    long id;
    int label;
    double values[2]; /* the probability of each label */
} Leaf;

typedef treecc_cell Cell;

typedef struct {
    const char *text;
    double code; /* NAN if the text means missing */
} Text;

/* The texts that stand for a column's categories. The exact ones come first, then those that match
 * in any case. Each part is sorted by its bytes. */
typedef struct {
    const Text *texts;
    long n_exact, n_any_case;
    int trims;
} Spellings;

/* The cells that a row is being filled from. */
typedef struct {
    const Cell *cells;
    size_t n_cells;
    const char *wrong_type; /* a column that was given text for a number, or the reverse */
} Record;

enum { N_INPUTS = 5 };
static const char *const COLUMN_NAMES[] = {
    "contract", "tenure_months", "monthly_fee", "support_calls", "satisfaction",
};
static const Text KNOWN_CONTRACT_texts[] = {
    {"monthly", kContractMonthly},
    {"one year", kContractOneYear},
    {"two years", kContractTwoYears},
};
static const Spellings KNOWN_CONTRACT = {
    .texts = KNOWN_CONTRACT_texts, .n_exact = 0, .n_any_case = 3, .trims = 1,
};

/* Compares the bytes from `start` up to `end` with `other`, as strcmp does. */
static int compare_text(const char *start, const char *end, int lowers, const char *other) {
    for (; start < end; start++, other++) {
        int byte = (unsigned char)*start;
        if (lowers && byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
        if (byte != (unsigned char)*other) return byte - (unsigned char)*other;
    }
    return -(unsigned char)*other;
}

/* Returns a category's code, NAN if it is missing, or -1 if training never saw it. */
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
            if (order == 0) return found.code;
            if (order > 0) first = middle + 1;
            else last = middle;
        }
    }
    return -1;
}

/* Returns a column's cell, or NULL if it is absent. */
static const Cell *find_cell(const Record *record, const char *column) {
    for (size_t i = 0; i < record->n_cells; i++) {
        if (strcmp(record->cells[i].column, column) == 0) return &record->cells[i];
    }
    return NULL;
}

static double number_in(Record *record, const char *column) {
    const Cell *cell = find_cell(record, column);
    if (cell && cell->text) record->wrong_type = column;
    return cell ? cell->number : (double)NAN;
}

static const char *text_in(Record *record, const char *column) {
    const Cell *cell = find_cell(record, column);
    if (cell && !cell->text && cell->number != 0 && !isnan(cell->number)) {
        record->wrong_type = column;
    }
    return cell ? cell->text : NULL;
}

static Leaf tree(const treecc_row *row) {
    const double contract = text_code(row->contract, KNOWN_CONTRACT);
    if (contract == kContractOneYear || contract == kContractTwoYears) {
        return (Leaf){2, kLabelNo, {0.914, 0.086}};
    }
    if (row->satisfaction <= 3.5) {
        return (Leaf){3, kLabelYes, {0.17796610169491525, 0.8220338983050848}};
    }
    if (row->tenure_months <= 6.5) {
        return (Leaf){5, kLabelYes, {0.28865979381443296, 0.711340206185567}};
    }
    if (row->support_calls > 3.5) {
        return (Leaf){8, kLabelYes, {0.2191780821917808, 0.7808219178082192}};
    }
    if (row->monthly_fee > 70.065) {
        return (Leaf){10, kLabelNo, {0.5878378378378378, 0.41216216216216217}};
    }
    return (Leaf){9, kLabelNo, {0.9799426934097422, 0.02005730659025788}};
}

const char *const treecc_labels[TREECC_N_LABELS] = {"no", "yes"};

int treecc_predict(const treecc_row *row) {
    return tree(row).label;
}

int treecc_predict_proba(const treecc_row *row, double probabilities[TREECC_N_LABELS]) {
    const Leaf leaf = tree(row);
    for (int i = 0; i < TREECC_N_LABELS; i++) probabilities[i] = leaf.values[i];
    return 0;
}

int treecc_leaves(const treecc_row *row, long leaves[TREECC_N_TREES]) {
    leaves[0] = tree(row).id;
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

const char *treecc_fill_row(treecc_row *row, const treecc_cell *cells, size_t n_cells) {
    Record record = {cells, n_cells, NULL};
    row->contract = text_in(&record, "contract");
    row->plan = text_in(&record, "plan");
    row->payment = text_in(&record, "payment");
    row->region = text_in(&record, "region");
    row->tenure_months = number_in(&record, "tenure_months");
    row->monthly_fee = number_in(&record, "monthly_fee");
    row->support_calls = number_in(&record, "support_calls");
    row->satisfaction = number_in(&record, "satisfaction");
    for (int i = 0; i < N_INPUTS; i++) {
        if (!find_cell(&record, COLUMN_NAMES[i])) return COLUMN_NAMES[i];
    }
    return record.wrong_type;
}

#endif
