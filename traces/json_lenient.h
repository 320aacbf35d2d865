// Reads JSON as Kineto really writes it: with empty values, bare words, and quotes, backslashes and control characters
// left as they are in strings. No library takes that. On valid JSON it calls back as yajl does, which a test checks.
#ifndef LOCKSTEP_TRACES_JSON_LENIENT_H
#define LOCKSTEP_TRACES_JSON_LENIENT_H

#include "traces/json.h"

enum { JSON_DEPTH_LIMIT = 256 };

typedef struct {
    int64_t flaws;
    int first_flaw_line;
    bool is_cut; // The text ends early. No callback has had a part of a value.
} JsonDamage;

typedef struct {
    const yajl_callbacks *callbacks; // Numbers go to yajl_number. Nothing is told of true, false and null.
    void *context;
    const char *complaint; // Set by a callback that returns 0. The error adds where that was.
    bool skips_value;      // Set by a key's callback, to hear nothing of its value.
} JsonListener;

bool json_stream_leniently(Source *source, JsonListener *listener, JsonDamage *damage, Error *error);

#endif
