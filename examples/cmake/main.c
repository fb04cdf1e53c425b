/* Calls two traces that are linked into this program. */

#include "mlp.h"
#include "normalize.h"

#include <stdio.h>

static float x[normalize_LENGTH_in_x], y[normalize_LENGTH_out_0];
static float w0[64][32], b0[64], w2[10][64], b2[10] = {7};
static float input[8][32], logits[8][10];

int main(void) {
  thunderc_context context = {.size = sizeof(context)};
  if (normalize_call(x, y, &context) != THUNDERC_OK ||
      mlp_call(*w0, b0, *w2, b2, *input, *logits, &context) != THUNDERC_OK) {
    fprintf(stderr, "%s\n", context.message);
    return 1;
  }
  printf("%g %g\n", y[0], logits[0][0]);
  return 0;
}
