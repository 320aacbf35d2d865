// Streams a JSON file through yajl's callbacks.
#ifndef LOCKSTEP_TRACES_JSON_H
#define LOCKSTEP_TRACES_JSON_H

#include <yajl/yajl_parse.h>

#include "base/source.h"

// A callback that returns 0 has left its reason in `*complaint`, and the error adds where that was.
bool json_stream(Source *source, const yajl_callbacks *callbacks, void *context, const char *const *complaint,
                 Error *error);

// The first character that is not white space, or NUL.
char json_opening(const Source *source);

#endif
