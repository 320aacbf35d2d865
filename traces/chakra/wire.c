#include "traces/chakra/wire.h"

// NOLINTNEXTLINE(bugprone-suspicious-include): it is generated, so the build does not find it by itself.
#include <build/generated/chakra.pb-c.c>

enum { MORE = 0x80, LONGEST_VARINT = 10 };
// A field's number, and how it is encoded.
enum { NUMBER_1 = 0x08, BYTES_1 = 0x0a, BYTES_2 = 0x12, NUMBER_3 = 0x18 };

static bool take_varint(WireReader *wire, uint64_t *value) {
    *value = 0;
    for (int i = 0; i < LONGEST_VARINT && wire->at < wire->end; i++) {
        *value |= (uint64_t)(*wire->at & ~MORE) << 7 * i;
        if (*wire->at++ < MORE) {
            return true;
        }
    }
    return false;
}

bool wire_take_frame(WireReader *wire, WireReader *frame) {
    uint64_t length = 0;
    if (!take_varint(wire, &length) || length > (uint64_t)(wire->end - wire->at)) {
        return false;
    }
    *frame = (WireReader){wire->at, wire->at + length};
    wire->at = frame->end;
    return true;
}

void wire_put_frame(Text *bytes, const ProtobufCMessage *message) {
    size_t length = protobuf_c_message_get_packed_size(message);
    for (; length >= MORE; length >>= 7) {
        vec_push(bytes, (char)(length | MORE));
    }
    vec_push(bytes, (char)length);
    vec_reserve(bytes, bytes->count + protobuf_c_message_get_packed_size(message));
    bytes->count += protobuf_c_message_pack(message, (uint8_t *)bytes->items + bytes->count);
}

static void *allocate(void *arena, size_t size) {
    return arena_raw(arena, size);
}

static void leave(void *arena, void *block) {
    (void)arena;
    (void)block;
}

void *wire_unpack(WireReader frame, const ProtobufCMessageDescriptor *descriptor, Arena *arena) {
    return protobuf_c_message_unpack(descriptor, &(ProtobufCAllocator){allocate, leave, arena},
                                     (size_t)(frame.end - frame.at), frame.at);
}

static bool take_key(WireReader *wire, int key) {
    bool found = wire->at < wire->end && *wire->at == key;
    wire->at += found;
    return found;
}

bool wire_opens_header(WireReader wire) {
    uint64_t length = 0;
    WireReader text;
    if (!take_varint(&wire, &length)) {
        return false;
    }
    if (!length) {
        return wire_opens_node(wire);
    }
    if (take_key(&wire, BYTES_1)) {
        return wire_take_frame(&wire, &text) && text.end - text.at >= 3 && text.end - text.at < ' ' &&
               is_digit(text.at[0]) && text.at[1] == '.' && is_digit(text.at[2]) && text.at[-1] != '\n';
    }
    return take_key(&wire, BYTES_2) && take_varint(&wire, &length) && take_key(&wire, BYTES_1) &&
           wire_take_frame(&wire, &text);
}

bool wire_opens_node(WireReader wire) {
    uint64_t number = 0;
    WireReader name;
    if (!take_varint(&wire, &number)) {
        return false;
    }
    bool has_id = take_key(&wire, NUMBER_1) && take_varint(&wire, &number);
    bool has_name = take_key(&wire, BYTES_2) && wire_take_frame(&wire, &name);
    return (has_id || has_name) && take_key(&wire, NUMBER_3) && take_varint(&wire, &number) &&
           number <= ET__NODE_TYPE__COLLECTIVE;
}

static const OpKind COMM_TYPES[] = {OP_ALL_REDUCE, OP_REDUCE,     OP_ALL_GATHER,     OP_GATHER,         OP_SCATTER,
                                    OP_BROADCAST,  OP_ALL_TO_ALL, OP_REDUCE_SCATTER, OP_REDUCE_SCATTER, OP_BARRIER};

OpKind kind_of_comm_type(int64_t type) {
    return type >= 0 && type < (int64_t)COUNT_OF(COMM_TYPES) ? COMM_TYPES[type] : OP_OTHER;
}

int comm_type_of(OpKind kind) {
    for (size_t type = 0; type < COUNT_OF(COMM_TYPES); type++) {
        if (COMM_TYPES[type] == kind) {
            return (int)type;
        }
    }
    return NONE;
}
