// A worker's end of its link, for all its threads. Ranks meet through it, as PyTorch's do through their store.
#ifndef LOCKSTEP_VALIDATE_WORKER_UPLINK_H
#define LOCKSTEP_VALIDATE_WORKER_UPLINK_H

#include <pthread.h>

#include "validate/link.h"
#include "validate/script.h"

typedef struct {
    int link;
    pthread_mutex_t sending, mutex;
    pthread_cond_t answered;
    VEC(Arrival) answers;
} Uplink;

void uplink_init(Uplink *uplink, int link);
void uplink_free(Uplink *uplink);
// A link that breaks is noticed by the thread that reads it.
void uplink_send(Uplink *uplink, FrameKind kind, const void *bytes, size_t size);

void uplink_arrive(Uplink *uplink, const Arrival *arrival);
// Waits until all the members have arrived, which may be never.
Arrival uplink_await(Uplink *uplink, uint64_t key);
// Both at once.
Arrival uplink_meet(Uplink *uplink, const Arrival *arrival);
// For the thread that reads the link.
void uplink_deliver(Uplink *uplink, const Arrival *answer);

typedef enum { OCCASION_SET_UP, OCCASION_IDENTIFY, OCCASION_CONNECT, OCCASION_TRANSFER, OCCASION_LEAVE } Occasion;

// The key of a meeting of all the communicator's members,
static inline uint64_t meeting_key(Occasion occasion, const ScriptCommunicator *communicator) {
    return hash_mix(communicator->key + occasion);
}

// and of a message's sender and receiver.
static inline uint64_t message_key(Occasion occasion, const ScriptCommunicator *communicator,
                                   const ScriptTransfer *message) {
    int own = communicator->member;
    uint64_t ends = message->kind == OP_SEND ? key_of_pair(own, message->peer) : key_of_pair(message->peer, own);
    return hash_mix(meeting_key(occasion, communicator) + ends);
}

#endif
