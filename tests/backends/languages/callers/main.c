/* Scores lines such as "plan=basic,fee=20.5,calls=". */
#include <stdio.h>
#include <stdlib.h>

#include "model.c"

static treecc_cell cell_of(char *pair) {
    char *text = strchr(pair, '='), *end;
    *text++ = '\0';
    const double number = strtod(text, &end);
    if (!*text) return (treecc_cell){.column = pair, .number = NAN};
    if (!*end) return (treecc_cell){.column = pair, .number = number};
    return (treecc_cell){.column = pair, .text = text};
}

int main(void) {
    char line[1000];
    puts(TREECC_MODEL_ID);
    while (fgets(line, sizeof line, stdin)) {
        treecc_cell cells[20];
        size_t n_cells = 0;
        for (char *pair = strtok(line, ",\n"); pair; pair = strtok(NULL, ",\n")) {
            cells[n_cells++] = cell_of(pair);
        }
        treecc_row row;
        const char *bad_column = treecc_fill_row(&row, cells, n_cells);
        if (bad_column) {
            printf("error: %s\n", bad_column);
            continue;
        }
        double probabilities[TREECC_N_LABELS];
        treecc_predict_proba(&row, probabilities);
        printf("%s %.17g\n", treecc_labels[treecc_predict(&row)], probabilities[1]);
    }
    return 0;
}
