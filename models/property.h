// A named member of a struct that users give as text: a setting, or a key of a cluster.
#ifndef LOCKSTEP_MODELS_PROPERTY_H
#define LOCKSTEP_MODELS_PROPERTY_H

#include "base/error.h"
#include "base/units.h"

// KEY=VALUE. The sites are what errors point at, and outlive the settings.
typedef struct {
    const char *key, *value;
    Site key_site, value_site;
} Assignment;

typedef VEC(Assignment) Assignments;

#define TORCH(major, minor) (100 * (major) + (minor))

typedef enum {
    TYPE_COUNT,   // int
    TYPE_CHOICE,  // int
    TYPE_SUBSET,  // int: a bit for each choice, written as NCCL's variables are: "ring,tree" or "^ll128".
    TYPE_SWITCH,  // int
    TYPE_TORCH,   // int
    TYPE_VERSION, // int: as TORCH() makes it, or 0 for "unknown".
    TYPE_SIZE,    // int64_t
    TYPE_TIME,    // Time
    TYPE_LIMIT,   // Time
    TYPE_LATENCY, // double, in nanoseconds.
    TYPE_RATE,    // double
    TYPE_RATIO,   // double
    TYPE_SCALE,   // double
    TYPE_NAME     // int: an index that `named` finds.
} PropertyType;

typedef struct {
    const char *name;
    PropertyType type;
    size_t offset;
    const char *(*choice)(int index); // NULL past the last.
    int (*named)(const char *text);   // NONE if it is not known.
} Property;

size_t property_size(const Property *property);
// Leaves `place` alone if the value is bad.
bool property_store(const Property *property, const Assignment *assignment, void *place, Error *error);
// As property_store reads it.
Phrase property_text(const Property *property, const void *place);

// Reads digits, and moves past them. NONE if there are none, or too many.
int read_count(const char **text);

#endif
