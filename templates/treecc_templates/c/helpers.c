/* The helpers of the C target. A program gets those below the line that it uses. */

#include <math.h>
#include <string.h>

/* Each program defines these for itself. */
enum { N_INPUTS = 1, N_SCORES = 2, BLOCK_ROWS = 256, GROUP_ROWS = 8 };
extern const double COSTS[], CUTOFFS[], CUTS[], BYTE_CUTS[];
extern const long SPLIT_INPUTS[], MISSING_CHILDREN[], STARTS[], CHILDREN[];
extern const unsigned char CATEGORY_BYTES[];
typedef struct {
    const char *column, *text;
    double number;
} Cell;

/* -------------------------------------------------------------------------------------------- */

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

/* A byte for each row of a block, made from one input and `size` table entries from `start`. */
typedef struct {
    long input, start, size;
} ByteColumn;

/* A row in state `origin` goes to state `destination` if its byte in `column` passes the test.
 * A move that goes nowhere marks the end of a tree. */
typedef struct {
    unsigned short column;
    unsigned char shift, mask, threshold, origin, destination;
} Move;

/* The cells that a row is being filled from. */
typedef struct {
    const Cell *cells;
    size_t n_cells;
    const char *wrong_type; /* a column that was given text for a number, or the reverse */
} Record;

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

/* Returns the first position from `first` whose number is at least `value`, or else `last`. This
 * binary search has no branches, because the processor could not predict them. */
static long lower_bound(double value, const double *numbers, long first, long last) {
    if (last == first + 1) return first + (value > numbers[first]); /* the usual split */
    for (long count = last - first + 1; count > 1; count -= count / 2) {
        first += (value > numbers[first + count / 2 - 1]) * (count / 2);
    }
    return first;
}

/* Returns a category's code, NAN if it is missing, or -1 if training never saw it. */
static double number_code(double value, const double *known, long count) {
    const long code = lower_bound(value, known, 0, count);
    if (isnan(value)) return NAN;
    return code < count && known[code] == value ? (double)code : -1;
}

static double nan_if_equal(double value, double means_missing) {
    return value == means_missing ? (double)NAN : value;
}

static double nan_if_unseen(double code) {
    return code < 0 ? (double)NAN : code;
}

/* Returns the next node: a split's position or, if negative, -1 minus a leaf's position. */
static long child_of(long split, const double *x) {
    const double value = x[SPLIT_INPUTS[split]];
    if (isnan(value)) return MISSING_CHILDREN[split];
    return CHILDREN[lower_bound(value, CUTS, STARTS[split], STARTS[split + 1] - 1)];
}

/* Takes each node down to its leaf. They take turns, so that their look-ups overlap. */
static void walk_together(long *nodes, int count, const double *x) {
    for (int walking = 1; walking;) {
        walking = 0;
        for (int i = 0; i < count; i++) {
            if (nodes[i] < 0) continue;
            nodes[i] = child_of(nodes[i], x);
            walking = 1;
        }
    }
}

/* Returns whether a tree refused the row, which made one score NAN. If so, makes them all NAN. */
static int is_refused(double *scores) {
    int refused = 0;
    for (int i = 0; i < N_SCORES; i++) refused |= isnan(scores[i]) != 0;
    for (int i = 0; refused && i < N_SCORES; i++) scores[i] = NAN;
    return refused;
}

static int has_missing(const double *x) {
    for (int i = 0; i < N_INPUTS; i++) {
        if (isnan(x[i])) return 1;
    }
    return 0;
}

/* Gives each row the number of cuts below its value, or the highest byte for NAN. Each step of the
 * binary search gives one bit. The rows take turns, so that the processor overlaps them. */
static void code_numbers(ByteColumn column, double x[][N_INPUTS], unsigned char *bytes) {
    const double *cuts = &BYTE_CUTS[column.start];
    long bits[GROUP_ROWS] = {0};
    for (long step = (column.size + 1) / 2; step > 0; step /= 2) {
        for (int row = 0; row < GROUP_ROWS; row++) {
            const double middle = cuts[(2 * bits[row] + 1) * step - 1];
            bits[row] = 2 * bits[row] + !(x[row][column.input] <= middle);
        }
    }
    for (int row = 0; row < GROUP_ROWS; row++) bytes[row] = (unsigned char)bits[row];
}

/* Gives each row its category's byte, which has a bit for each of eight sets of categories. The
 * table lists missing first, and unseen last. */
static void code_categories(ByteColumn column, double x[][N_INPUTS], unsigned char *bytes) {
    for (int row = 0; row < GROUP_ROWS; row++) {
        const double code = x[row][column.input];
        const long entry = isnan(code) ? 0 : code < 0 ? column.size - 1 : (long)code + 1;
        bytes[row] = CATEGORY_BYTES[column.start + entry];
    }
}

/* Takes a block's rows from state 0 to their leaves in one tree, and returns the next tree's moves.
 * The inner loop compiles to vector instructions. The outer one ends at a mark and not at a count,
 * or GCC's -O3 would fuse its rounds into a loop that does not. */
static const Move *run_moves(
    const Move *move, unsigned char bytes[][BLOCK_ROWS], unsigned char *leaves) {
    unsigned char states[BLOCK_ROWS] = {0};
    for (; move->origin != move->destination; move++) {
        const unsigned char jump = (unsigned char)(move->destination - move->origin);
        for (int row = 0; row < BLOCK_ROWS; row++) {
            const unsigned char byte = (bytes[move->column][row] + move->shift) & move->mask;
            const int moves = (states[row] == move->origin) & (byte >= move->threshold);
            states[row] = (unsigned char)(states[row] + (-moves & jump));
        }
    }
    for (int row = 0; row < BLOCK_ROWS; row++) leaves[row] = states[row];
    return move + 1;
}

/* Turns scores into probabilities. For the scores 0 and s, it is the logistic function. */
static double *softmax(double *scores) {
    double highest = scores[0], total = 0;
    for (int i = 1; i < N_SCORES; i++) highest = fmax(highest, scores[i]);
    for (int i = 0; i < N_SCORES; i++) {
        scores[i] = exp(scores[i] - highest);
        total += scores[i];
    }
    for (int i = 0; i < N_SCORES; i++) scores[i] /= total;
    return scores;
}

/* Weights each label's probability by the cost of missing that label. */
static double *apply_costs(double *probabilities) {
    for (int i = 0; i < N_SCORES; i++) probabilities[i] *= COSTS[i];
    return probabilities;
}

/* Makes the first label that reaches its cut-off win, and those that fall short lose. */
static double *apply_cutoffs(double *probabilities) {
    for (int i = 0; i < N_SCORES; i++) {
        if (probabilities[i] >= CUTOFFS[i]) {
            probabilities[i] = INFINITY;
            break;
        }
        if (!isnan(CUTOFFS[i])) probabilities[i] = -1;
    }
    return probabilities;
}

/* Returns the position of the highest score, and in a tie the first. */
static int first_highest(const double *scores) {
    int best = 0;
    for (int i = 1; i < N_SCORES; i++) best = scores[i] > scores[best] ? i : best;
    return best;
}

/* Returns the position of the highest score, and in a tie the last. */
static int last_highest(const double *scores) {
    int best = 0;
    for (int i = 1; i < N_SCORES; i++) best = scores[i] >= scores[best] ? i : best;
    return best;
}

static double last_score(const double *scores) {
    return scores[N_SCORES - 1];
}

static double exp_score(const double *scores) {
    return exp(scores[0]);
}

static double expm1_score(const double *scores) {
    return expm1(scores[0]);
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
