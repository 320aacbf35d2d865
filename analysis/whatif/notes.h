// What a reader of a whole sweep should know. For whatif.c alone.
#ifndef LOCKSTEP_ANALYSIS_WHATIF_NOTES_H
#define LOCKSTEP_ANALYSIS_WHATIF_NOTES_H

#include "analysis/whatif/whatif.h"

void note_sweep(WhatifSweep *sweep);

#endif
