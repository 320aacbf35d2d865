// Reads JSON with yajl, through callbacks or as a tree.
#ifndef LOCKSTEP_TRACES_JSON_H
#define LOCKSTEP_TRACES_JSON_H

#include <yajl/yajl_parse.h>
#include <yajl/yajl_tree.h>

#include "base/source.h"

// A callback that returns 0 has left its reason in `*complaint`, and the error adds where that was.
// Text that ends early is no error, but sets `*is_cut`; the last number may then be a part of one.
bool json_parse(const char *path, const Text *text, const yajl_callbacks *callbacks, void *context,
                const char *const *complaint, bool *is_cut, Error *error);

// A small file as a whole, which the caller frees with yajl_tree_free. NULL on failure.
yajl_val json_tree(Source *source, Error *error);
// Trees are freed by recursion, so this comes before parsing one.
bool json_nests_too_deep(const char *text);
// NULL unless `object` has such a string.
const char *json_string(yajl_val object, const char *name);
// NULL unless `object` is one, and has a member of that name and type.
yajl_val json_member(yajl_val object, const char *name, yajl_type type);
// NONE unless there is such a number from 0 to `most`.
int64_t json_count(yajl_val object, const char *name, int64_t most);

// The first character that is not white space, or NUL.
char json_opening(const Source *source);

#endif
