// What the process holds.

#ifndef SERVICE_FOOTPRINT_H
#define SERVICE_FOOTPRINT_H

typedef struct {
  long mallocBytes, mappedBytes, residentBytes, mappings, files, threads;
} Footprint;

Footprint measure(void);
// Prints both, and aborts if the process holds more than it did.
void checkNoGrowth(Footprint before);

#endif // SERVICE_FOOTPRINT_H
