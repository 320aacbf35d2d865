// Folds lines that differ only in their times: a line shows the mean, and its samples follow the program.
#ifndef LOCKSTEP_TRACES_PRINTER_SAMPLES_H
#define LOCKSTEP_TRACES_PRINTER_SAMPLES_H

#include "traces/language/recorded/series.h"
#include "traces/printer/fold.h"

// Stands for a line's time until the lines are folded.
#define TIME_TO_COME "\001"

// `pieces` has a sample for each TIME_TO_COME, in the order in which the ranks and their lines were added.
void print_with_samples(Folder *folder, const Pieces *pieces, Text *text);
// Like folder_print, for the lines of a written schedule with their times in them. The times stay exact.
void folder_print_means(Folder *folder, Text *text);

#endif
