// The connection between the coordinator and each rank's worker. No payload travels on it.
//
//     worker                 coordinator
//     HELLO        ->
//                  <-        WELCOME, LOAD, PREPARE or GO: each is answered with one JOURNAL
//     BEAT, ARRIVE ->
//                  <-        MET, once all have arrived
//                  <-        STOP, for the JOURNAL of an order that is not finished
//                  <-        QUIT
#ifndef LOCKSTEP_VALIDATE_LINK_H
#define LOCKSTEP_VALIDATE_LINK_H

#include "base/error.h"
#include "base/units.h"

typedef enum {
    FRAME_HELLO,
    FRAME_JOURNAL,
    FRAME_BEAT,
    FRAME_ARRIVE,
    FRAME_WELCOME,
    FRAME_LOAD,
    FRAME_PREPARE,
    FRAME_GO,
    FRAME_MET,
    FRAME_STOP,
    FRAME_QUIT,
} FrameKind;

// Where a worker finds the number by which the coordinator tells it from a stray connection.
#define TOKEN_VARIABLE "LOCKSTEP_JOB"

typedef struct {
    char backend[16];
    char library[64]; // With its version.
    char version[32];
    char model[128];   // Of the GPU.
    char identity[48]; // Tells the GPU from the others of its host. Empty without one.
} DeviceInfo;

typedef struct {
    uint64_t token;
    uint64_t build;
    int rank;
    char host[80];
    DeviceInfo device;
    char problem[512]; // Why it cannot work, or empty.
} Hello;

typedef struct {
    bool gpus_shared; // Some GPU has several ranks.
    bool one_host;
} Welcome;

typedef struct {
    int64_t progress; // Changes whenever anything has moved.
    bool creating;    // A communicator is being made, which shows no progress and can take long.
    bool faulty;
} Beat;

// An arrival at a meeting of `size` ranks, and the answer once all have come.
typedef struct {
    uint64_t key;
    uint64_t stamp;
    int size;
    bool stamps_differ;
    bool has_note; // One member may leave a note for all.
    char note[128];
} Arrival;

typedef struct {
    char host[256];
    int port;
} Address;

// Equal in programs that lay out their frames alike.
uint64_t link_build(void);

// These give a socket, or NONE. Port 0 is replaced by a free one. With `for_others`, a name that means the
// loopback address here, as a machine's own name does on Debian, stands for all of the machine's addresses.
int link_listen(Address *address, bool for_others, Error *error);
int link_accept(int listener);
int link_connect(const Address *address, Time patience, Error *error);

// How long one frame may take before the link counts as broken.
void link_set_patience(int link, Time patience);
bool link_send(int link, FrameKind kind, const void *bytes, size_t size);
bool link_receive(int link, size_t limit, FrameKind *kind, Text *bytes);
// False unless the frame has exactly that size.
bool frame_read(const Text *bytes, void *item, size_t size);

// Blocks SIGINT, SIGTERM and SIGHUP, and gives a descriptor from which they can be read. Call it before threads start.
int signals_capture(void);
int signals_take(int descriptor);
void signals_release(int descriptor);

#endif
