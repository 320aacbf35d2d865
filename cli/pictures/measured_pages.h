// The pages that set measured times against predicted ones. Neither does anything without --html.
#ifndef LOCKSTEP_CLI_PICTURES_MEASURED_PAGES_H
#define LOCKSTEP_CLI_PICTURES_MEASURED_PAGES_H

#include "cli/pictures/page.h"
#include "validate/calibration/calibration.h"
#include "validate/validation.h"

bool write_calibration_page(const Options *options, const Calibration *calibration, Error *error);
bool write_validation_page(const Options *options, const Validation *validation, Error *error);

#endif
