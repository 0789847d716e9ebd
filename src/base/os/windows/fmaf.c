/* MinGW's fmaf() rounds more than once, so results would depend on whether the processor has FMA.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>

/* The product is exact in a double. The sum is rounded to odd, after which rounding it to a float
 * is the same as rounding once. */
float fmaf(float x, float y, float z) {
  double product = (double)x * y, sum = product + z;
  double z_part = sum - product, error = (product - (sum - z_part)) + (z - z_part);
  uint64_t bits;
  memcpy(&bits, &sum, sizeof bits);
  if (isfinite(sum) && error != 0 && bits % 2 == 0)
    sum = nextafter(sum, copysign(INFINITY, error));
  return (float)sum;
}
