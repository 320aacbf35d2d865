// Dates as logs give them: in seconds, in no known zone, and often with no year. Every year has 365 days.
#ifndef LOCKSTEP_MODELS_DATE_H
#define LOCKSTEP_MODELS_DATE_H

#include "base/units.h"

// NONE if it is not known. One without a year is of year 0, as a clue's clock is.
typedef int64_t Date;

enum { DATE_HOUR = 3600, DATE_DAY = 24 * DATE_HOUR, DATE_YEAR = 365 * DATE_DAY };

// Midnight, or NONE if there is no such day.
Date date_of_day(int year, int month, int day);
// In UTC, from nanoseconds since 1970.
Date date_of_time(Time time);
// By how many seconds `a` is the later; 0 if either is NONE. Where a year is missing, the nearest is taken.
int64_t date_lead(Date a, Date b);

#endif
