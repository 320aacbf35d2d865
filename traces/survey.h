// Finds the files that the user points at, in folders and archives, and tells their formats from their first bytes.
#ifndef LOCKSTEP_TRACES_SURVEY_H
#define LOCKSTEP_TRACES_SURVEY_H

#include <stdio.h>

#include "traces/format.h"

typedef struct {
    InputFile file;
    const Format *format; // NULL if none recognises it.
    bool rereadable;
    bool is_text;      // And not JSON.
    bool lists_groups; // Of Chakra traces, if there are any.
    bool is_archive, unpacked;
    char *unreadable; // Why, or NULL.
} Candidate;

typedef VEC(Candidate) Candidates;

// Ready for use when zeroed, but for its `arena`.
typedef struct {
    Arena *arena; // For the paths, which outlive it.
    Candidates candidates;
    NameVec warnings;
    Map seen;    // Files and folders, so that a link or a repeated name is read once.
    FILE *spool; // Holds what was unpacked, or is NULL.
    int64_t spooled;
    bool too_deep; // Some folder was skipped for that.
} Survey;

enum { FILE_LIMIT = 4 * WORLD_LIMIT };

bool survey_paths(Survey *survey, const NameVec *paths, Error *error);
void survey_free(Survey *survey);

// Sets what the first chunk shows.
void identify_source(Candidate *candidate, const Source *source);

// archive.c
bool is_archive(const Source *source);
// Adds the archive's members, of which only those that some format recognises are unpacked.
bool add_archive(Survey *survey, Candidate archive, Error *error);

// attempts.c
// Where the files are of several runs, keeps those of the latest, and says so.
void keep_last_attempt(InputFiles *files, const Format *format, Schedule *schedule);

#endif
