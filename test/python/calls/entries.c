/* Calls the library of test_entries.py, through its header and without. */

#include "memory.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef ON_GPU
#define HOST -1,
#else
#define HOST
#endif

#define CHECK(holds)                                                           \
  if (!(holds))                                                                \
  fprintf(stderr, "line %d: %s\n", __LINE__, context.message), exit(1)

static thunderc_context context;
static float x[memory_LENGTH_write_in_args_0(2)], y[256], first[256];

static int64_t position_of(thunderc_instance *instance) {
  int64_t position = 0;
  CHECK(!memory_call_peek(&position, first, HOST instance, &context));
  return position;
}

/* While a call runs, its instance is taken and any other is free. */
static void intrude(void *instance, const thunderc_kernel_event *event) {
  thunderc_instance *taken = (thunderc_instance *)instance;
  (void)event;
  CHECK(memory_reset(taken, NULL) == THUNDERC_BUSY);
  CHECK(memory_copy(taken, NULL, NULL) == THUNDERC_BUSY);
  CHECK(memory_call_write(1, x, y, HOST taken, NULL) == THUNDERC_BUSY);
  CHECK(memory_call_project(1, x, y, HOST NULL) == THUNDERC_OK);
  x[0] = 1;
}

int main(void) {
  const thunderc_library *library = memory_get_library(THUNDERC_ABI_VERSION);
  thunderc_instance *chat = NULL, *before = NULL;
  thunderc_tensor tensor;
  int64_t *position = NULL;
  context = memory_context();

  CHECK(library->num_entries == 3 && library->num_state == 3);
  CHECK(library->signature == library->entries[0]);
  CHECK(strcmp(library->entries[1]->name, "peek") == 0);

  CHECK(!memory_call_write(2, x, y, HOST NULL, &context));
  CHECK(!memory_create(&chat, &context));
  CHECK(position_of(NULL) == 3 && first[0] != 0);
  CHECK(position_of(chat) == 1 && first[0] == 0);

  CHECK(!memory_call_write(1, x, y, HOST chat, &context));
  CHECK(!memory_fork(&before, chat, &context));
  CHECK(!memory_call_write(2, x, y, HOST chat, &context));
  CHECK(position_of(chat) == 4 && position_of(before) == 2);
  CHECK(!memory_copy(chat, before, &context) && position_of(chat) == 2);
  CHECK(!memory_reset(chat, &context) && position_of(chat) == 1);
  CHECK(first[0] == 0 && position_of(before) == 2);

  CHECK(!memory_state_model_position(chat, &position, &context));
#ifndef ON_GPU
  *position = 40;
  CHECK(position_of(chat) == 40);
#endif

  context.observe = intrude;
  context.observer = chat;
  CHECK(!memory_call_write(1, x, y, HOST chat, &context) && x[0] == 1);
  context.observe = NULL;

  CHECK(library->get_state("other", &tensor, &context) ==
        THUNDERC_INVALID_ARGUMENT);
  CHECK(strcmp(context.message, "the state has no 'other'") == 0);
  context.entry = "other";
  CHECK(library->call(NULL, 0, NULL, 0, &context) == THUNDERC_INVALID_CONTEXT);
  CHECK(strstr(context.message, "no entry 'other'"));
  /* A caller from before there were entries gets the first. */
  context.size = offsetof(thunderc_context, entry);
  CHECK(library->call(NULL, 0, NULL, 0, &context) == THUNDERC_INVALID_ARGUMENT);
  CHECK(strstr(context.message, "is 0, expected 1"));

  memory_destroy(chat);
  memory_destroy(before);
  return 0;
}
