// The page of `whatif`.
#ifndef LOCKSTEP_CLI_PICTURES_SWEEP_PAGE_H
#define LOCKSTEP_CLI_PICTURES_SWEEP_PAGE_H

#include "analysis/whatif/whatif.h"
#include "cli/pictures/page.h"

// Does nothing without --html.
bool write_sweep_page(const Options *options, const WhatifSweep *sweep, Error *error);

#endif
