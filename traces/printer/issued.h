// The collectives and messages that a written schedule's ranks issue, with those that its models hide.
#ifndef LOCKSTEP_TRACES_PRINTER_ISSUED_H
#define LOCKSTEP_TRACES_PRINTER_ISSUED_H

#include "models/schedule.h"

// As a schedule of nothing else. Every choice goes its usual way, and a thread's operations stand where it is started.
bool print_issued(const Schedule *schedule, Text *text, Error *error);

#endif
