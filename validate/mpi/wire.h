// Messages through MPI, for any number of threads.
//
// MPI's own waits spin. Here one thread tests the open requests and sleeps in between, and the others sleep until it
// wakes them, so that many ranks can share a few cores.
#ifndef LOCKSTEP_VALIDATE_MPI_WIRE_H
#define LOCKSTEP_VALIDATE_MPI_WIRE_H

#include "base/error.h"
#include "base/units.h"

#define MESSAGE_LIMIT (512 * KIB)

typedef struct Wire Wire;
typedef struct Message Message;

typedef enum { POST_RECEIVE, POST_SEND, POST_SEND_UNTIL_MATCHED } Posting;

// Starts MPI, and gives the process's rank and the library's name. NULL on failure.
Wire *wire_open(int *rank, Phrase *library, Error *error);
// Ends MPI, whatever messages are open. No thread can use the wire afterwards.
void wire_close(Wire *wire);
// Once no thread waits for a message.
void wire_free(Wire *wire);

// A message opens with its stamp, and is at least as long as that.
Message *wire_post(Wire *wire, Posting posting, int rank, int tag, int64_t bytes, uint64_t stamp);
// Waits for it and takes it back. False if what was received had another size or stamp than was posted.
bool wire_finish(Wire *wire, Message *message);
// False once an MPI call has failed.
bool wire_poll(Wire *wire, int64_t *messages_finished, Error *error);

#endif
