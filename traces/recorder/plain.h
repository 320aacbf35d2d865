// The forms of a recording that fold into a short schedule.
#ifndef LOCKSTEP_TRACES_RECORDER_PLAIN_H
#define LOCKSTEP_TRACES_RECORDER_PLAIN_H

// The recorder's files are read in one of them if the last override has its key. No other format takes these.
#define PLAIN_RECORDING_KEY "--plain"   // Without times and endings.
#define FOLDED_RECORDING_KEY "--folded" // With mean times, whose samples follow the program.

#endif
