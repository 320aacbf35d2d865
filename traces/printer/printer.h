// The state of a printing, shared by the files of this folder.
//
// dumps.c and profiles.c give each rank's lines to the folder, with operations.c for communication and names.c for
// what those lines refer to. print.c puts the declarations before them.
#ifndef LOCKSTEP_TRACES_PRINTER_PRINTER_H
#define LOCKSTEP_TRACES_PRINTER_PRINTER_H

#include "traces/language/recorded/progress.h"
#include "traces/printer/samples.h"
#include "traces/printer/words.h"

// Ranks fold only if they name their peers alike.
typedef enum { PEERS_ABSOLUTE, PEERS_RELATIVE, PEERS_AROUND, PEER_STYLE_COUNT } PeerStyle;

typedef struct {
    const Schedule *schedule;
    bool plain;
    bool on_gloo; // The text sets that backend for all.
    Pins pins;    // Dumps.
    const Map *orders;
    Arena arena;
    Folder folder;
    Text line; // The one being written.
    PeerStyle peers;
    Pieces pieces; // Profiles: a sample for each TIME_TO_COME, in order.

    Map taken_names;
    const char **group_names; // What the text calls each group.
    bool *shares_name;
    Map site_numbers;
    NameVec site_names;
    Text sites; // Their declarations.
} Printer;

// Gives the line to the folder, and starts another.
int end_line(Printer *printer);

// names.c
void name_groups(Printer *printer);
// Declares the site when it is first named.
const char *name_site(Printer *printer, const Site *site);

// operations.c
void choose_peer_style(Printer *printer);
// For the plain form: fills in what a written schedule cannot leave unknown.
Operation plain_operation(const Printer *printer, Operation operation, int group);
// "all_reduce 4KiB dtype=int64". The operation has its whole size and a global peer.
void add_operation(Printer *printer, const Operation *operation, int group, int rank);
void add_group_option(Printer *printer, int group);

// dumps.c
int statement_group(const Printer *printer, const Statement *statement, int rank);
// Like end_line, after the operation's place.
int end_operation(Printer *printer, const Operation *operation);
// Empties `parts`.
int batch_of(Printer *printer, int group, const char *options, IntVec *parts);

void fold_dumps(Printer *printer);
void fold_plain_dumps(Printer *printer);
void fold_profiles(Printer *printer);

#endif
