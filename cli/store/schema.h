// The tables and views of a result database; docs/database.md explains them.
//
// Users' queries rely on every name here. A later version may add to them, through a migration in database.c.
#ifndef LOCKSTEP_CLI_STORE_SCHEMA_H
#define LOCKSTEP_CLI_STORE_SCHEMA_H

#include <stdbool.h>
#include <stddef.h>

enum { SCHEMA_APPLICATION = 0x4c4b5354, SCHEMA_VERSION = 1 };

typedef enum {
    OBJECT_VIEW,
    OBJECT_TABLE,
    OBJECT_RUN_TABLE, // Its first column is the run that the row belongs to.
} ObjectKind;

typedef struct {
    const char *name;
    ObjectKind kind;
    const char *summary;
    const char *sql;
} SchemaObject;

// NULL past the last.
const SchemaObject *schema_object(size_t index);

#endif
