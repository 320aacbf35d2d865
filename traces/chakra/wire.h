// A Chakra file is a row of frames, each a length and then a message of chakra.proto.
#ifndef LOCKSTEP_TRACES_CHAKRA_WIRE_H
#define LOCKSTEP_TRACES_CHAKRA_WIRE_H

#include <build/generated/chakra.pb-c.h>

#include "base/text.h"
#include "sim/operation.h"

typedef struct {
    const uint8_t *at, *end;
} WireReader;

// False if the bytes end first.
bool wire_take_frame(WireReader *wire, WireReader *frame);
void wire_put_frame(Text *bytes, const ProtobufCMessage *message);
// NULL if the frame is not such a message.
void *wire_unpack(WireReader frame, const ProtobufCMessageDescriptor *descriptor, Arena *arena);

// There is no magic number, so these go by the first fields.
bool wire_opens_header(WireReader wire);
bool wire_opens_node(WireReader wire);

// OP_OTHER for a comm_type that the schema lacks.
OpKind kind_of_comm_type(int64_t type);
int comm_type_of(OpKind kind);

#endif
