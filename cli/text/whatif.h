// whatif's table.
#ifndef LOCKSTEP_CLI_TEXT_WHATIF_H
#define LOCKSTEP_CLI_TEXT_WHATIF_H

#include "analysis/whatif/whatif.h"
#include "cli/text/screen.h"

// With `ranked`, the fastest come first, and unless `all` the rest are left out.
void print_sweep(Screen *screen, const WhatifSweep *sweep, bool ranked, bool all);

#endif
