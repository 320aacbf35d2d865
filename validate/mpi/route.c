#include "validate/mpi/route.h"

// The messages of one leg that are under way at once.
enum { WINDOW = 8 };

// Bytes that go to one member or come from one, cut into messages.
typedef struct {
    int member;
    int64_t bytes;
    bool sends;
    int64_t lag; // It starts so many messages late, since it passes on what another leg receives.
    Message *open[WINDOW];
} Leg;

typedef struct {
    Wire *wire;
    const Script *script;
    const ScriptCommunicator *communicator;
    const ScriptTransfer *transfer;
    Messages *slot; // Where a buffered operation leaves what it sends, or NULL.
    VEC(Leg) legs;
} Route;

static int64_t message_count(const Leg *leg) {
    return MAX((leg->bytes + MESSAGE_LIMIT - 1) / MESSAGE_LIMIT, 1);
}

static void post(Route *route, Leg *leg, int64_t number) {
    const ScriptTransfer *transfer = route->transfer;
    // Where nobody can finish without the others' data, a send need not wait for its receiver too.
    Posting sending = needs_everyone(transfer->kind) ? POST_SEND : POST_SEND_UNTIL_MATCHED;
    Message *message = wire_post(route->wire, leg->sends ? sending : POST_RECEIVE,
                                 route->script->ranks.items[route->communicator->first_member + leg->member],
                                 2 * route->communicator->number + is_message(transfer->kind),
                                 MIN(leg->bytes - number * MESSAGE_LIMIT, MESSAGE_LIMIT), transfer->stamp + number);
    if (leg->sends && route->slot) {
        vec_push(route->slot, message);
    } else {
        leg->open[number % WINDOW] = message;
    }
}

static bool advance(Route *route, Leg *leg, int64_t number) {
    if (number < 0) {
        return true;
    }
    Message *oldest = leg->open[number % WINDOW];
    leg->open[number % WINDOW] = NULL;
    if (oldest && !wire_finish(route->wire, oldest)) {
        return false;
    }
    if (number < message_count(leg)) {
        post(route, leg, number);
    }
    return true;
}

// Runs the legs that have been added side by side, and forgets them.
static bool run_legs(Route *route) {
    int64_t rounds = 0;
    vec_each (leg, &route->legs) {
        rounds = MAX(rounds, leg->lag + message_count(leg) + WINDOW);
    }
    for (int64_t round = 0; round < rounds; round++) {
        vec_each (leg, &route->legs) {
            if (!advance(route, leg, round - leg->lag)) {
                return false;
            }
        }
    }
    route->legs.count = 0;
    return true;
}

// `distance` counts along the ring from this member.
static void add_leg(Route *route, bool sends, int distance, int64_t bytes) {
    int size = route->communicator->size;
    vec_push(&route->legs,
             (Leg){.member = (route->communicator->member + size + distance) % size, .bytes = bytes, .sends = sends});
}

static bool run_ring(Route *route, int laps, int64_t bytes) {
    int size = route->communicator->size;
    int64_t share = (bytes + size - 1) / size;
    bool matched = true;
    for (int step = 0; matched && step < laps * (size - 1); step++) {
        add_leg(route, false, -1, share);
        add_leg(route, true, +1, share);
        matched = run_legs(route);
    }
    return matched;
}

static void add_chain(Route *route, int first) {
    int size = route->communicator->size;
    int place = (route->communicator->member - first + size) % size;
    if (place > 0) {
        add_leg(route, false, -1, route->transfer->bytes);
    }
    if (place < size - 1) {
        add_leg(route, true, +1, route->transfer->bytes);
        vec_last(&route->legs).lag = place > 0 ? WINDOW : 0;
    }
}

static void add_star(Route *route, bool from_root) {
    int to_root = route->transfer->peer - route->communicator->member;
    int64_t share = member_share(route->transfer, route->communicator);
    if (to_root) {
        add_leg(route, !from_root, to_root, share);
    }
    for (int distance = 1; !to_root && distance < route->communicator->size; distance++) {
        add_leg(route, from_root, distance, share);
    }
}

static void add_mesh(Route *route) {
    const ScriptCommunicator *communicator = route->communicator;
    for (int distance = 1; distance < communicator->size; distance++) {
        int other = (communicator->member + distance) % communicator->size;
        int64_t share = all_to_all_share(route->script, route->transfer, communicator, other);
        add_leg(route, false, distance, share);
        add_leg(route, true, distance, share);
    }
}

static bool run_leg(Route *route, int64_t bytes) {
    add_leg(route, route->transfer->kind == OP_SEND, route->transfer->peer - route->communicator->member, bytes);
    return run_legs(route);
}

// MPI and the sockets can hold megabytes, which NCCL's buffers cannot. So a long message goes between two short ones,
// by which a sender without a buffer waits for its receiver to come, and then for the data to have arrived.
static bool run_message(Route *route) {
    int64_t bytes = route->transfer->bytes;
    return bytes <= 32 * KIB ? run_leg(route, bytes) : run_leg(route, 0) && run_leg(route, bytes) && run_leg(route, 0);
}

static bool follow(Route *route) {
    const ScriptTransfer *transfer = route->transfer;
    bool from_root = op_info(transfer->kind)->flow == FLOW_FROM_ROOT;
    switch (op_info(transfer->kind)->routing) {
    case ROUTING_RING:
        return run_ring(route, 1, transfer->bytes);
    case ROUTING_RING_TWICE:
        return run_ring(route, 2, transfer->bytes);
    case ROUTING_CHAIN:
        add_chain(route, (transfer->peer + !from_root) % route->communicator->size);
        break;
    case ROUTING_STAR:
        add_star(route, from_root);
        break;
    case ROUTING_MESH:
        add_mesh(route);
        break;
    case ROUTING_PAIR:
        return run_message(route);
    }
    return run_legs(route);
}

static void empty_slot(Wire *wire, Messages *slot) {
    vec_each (message, slot) {
        wire_finish(wire, *message);
    }
    vec_free(slot);
}

bool route_transfer(Wire *wire, const Script *script, const Action *action, const ScriptTransfer *transfer,
                    SendBuffer *buffer) {
    Route route = {.wire = wire,
                   .script = script,
                   .communicator = &script->communicators.items[action->communicator],
                   .transfer = transfer};
    if (transfer->buffered) {
        route.slot = &buffer->slots[buffer->used++ % CONNECTION_SLOTS];
        empty_slot(wire, route.slot);
    }
    bool matched = (!transfer->waits_for_all || run_ring(&route, 1, 0)) && follow(&route);
    vec_free(&route.legs);
    return matched;
}

void send_buffer_drain(Wire *wire, SendBuffer *buffer) {
    for (int i = 0; i < CONNECTION_SLOTS; i++) {
        empty_slot(wire, &buffer->slots[i]);
    }
}
