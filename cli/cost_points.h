// `cost POINTS.csv`.
#ifndef LOCKSTEP_CLI_COST_POINTS_H
#define LOCKSTEP_CLI_COST_POINTS_H

#include "cli/text/screen.h"
#include "models/settings.h"

// Appends the file with a column of predictions, or prints JSON if `csv` is NULL.
// Unless the settings name a cluster, each row describes its own.
bool predict_points(const char *path, const Settings *settings, Screen *messages, Text *csv, Error *error);

#endif
