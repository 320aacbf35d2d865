// Stores what `calibrate` found.
#ifndef LOCKSTEP_CLI_STORE_CALIBRATIONS_H
#define LOCKSTEP_CLI_STORE_CALIBRATIONS_H

#include "cli/options.h"
#include "validate/calibration/calibration.h"

// Does nothing without --db.
bool store_calibration(const Options *options, const Calibration *calibration, Error *error);

#endif
