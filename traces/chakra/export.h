// Writes a schedule as Chakra execution traces, which ASTRA-sim runs.
#ifndef LOCKSTEP_TRACES_CHAKRA_EXPORT_H
#define LOCKSTEP_TRACES_CHAKRA_EXPORT_H

#include "models/execution/execution.h"

typedef struct {
    Execution execution;
    size_t next_thread;
    int64_t nodes;
    bool has_groups;    // Besides the world.
    bool exceeds_astra; // ASTRA-sim has no reduce, gather or scatter.
    bool drops_peers;   // Some recorded communication has no known kind or partner, and is written as compute.
} ChakraExport;

// It must stay at its address.
void chakra_begin(ChakraExport *export, const Schedule *schedule, Conditions conditions);
// For each rank in turn, from 0.
bool chakra_write_rank(ChakraExport *export, int rank, Text *bytes, Error *error);
// The JSON that ASTRA-sim takes with --comm-group-configuration.
void chakra_write_groups(const ChakraExport *export, Text *text);
void chakra_end(ChakraExport *export);

#endif
