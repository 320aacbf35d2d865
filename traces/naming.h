// What recordings' names tell, and what reports call their groups.
#ifndef LOCKSTEP_TRACES_NAMING_H
#define LOCKSTEP_TRACES_NAMING_H

#include "models/date.h"
#include "models/schedule.h"

// The number after "rank" in the file's name, or else its last number, or else its folder's. NONE if there is none.
int rank_in_path(const char *path);

// Whether the paths are numbered as two runs, as attempt_0 and attempt_1 are, or slurm-4101 and slurm-4102.
bool name_two_runs(const char *a, const char *b);
// Whether they are numbered as two machines, as node01 and node02 are.
bool name_two_nodes(const char *a, const char *b);
bool same_but_for_digits(const char *a, const char *b);
// How much of their beginning two paths share, in whole folders.
size_t shared_folders_length(const char *a, const char *b);

// "2031-03-07 14:02:11", "03/07/2031 14:02:11" or "20310307_1402", with any separators; or NONE.
Date date_at(const char *text, bool needs_time);
// The last date in the part of the path that the other does not share, or NONE.
Date date_in_path(const char *path, const char *other);

bool is_default_group(const char *name, const char *description);

// "world" for the default group, and otherwise the name with its description.
const char *recorded_group_name(Schedule *schedule, const char *name, const char *description);

#endif
