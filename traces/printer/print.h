// Writes dumps or profiles as the text of a schedule.
#ifndef LOCKSTEP_TRACES_PRINTER_PRINT_H
#define LOCKSTEP_TRACES_PRINTER_PRINT_H

#include "models/schedule.h"

// As a recording, which reads back as it was. `orders` gives some of the dumps' operations, by the pair of rank and
// statement, their order in time, from 1.
void print_recording(const Schedule *schedule, const Map *orders, Text *text);
// As a written schedule of what was issued, without how far it got.
void print_plain(const Schedule *schedule, Text *text);
// The machines of the ranks, if they are known.
void print_machines(const Schedule *schedule, Text *text);

#endif
