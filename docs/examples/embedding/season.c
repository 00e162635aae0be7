/* A crop's season, with the exported emulator in place of its canopy. */

#include <math.h>
#include <stdio.h>

int canopy_predict(const double x[2], double mean[1], double sd[1]);

int main(void)
{
    double leaf_area = 0.2, growth[1], sd[1];
    for (int day = 1; day <= 120; day++) {
        const double x[2] = {15 + 10 * sin(acos(-1) * day / 120), leaf_area};
        if (canopy_predict(x, growth, sd) != 0) {
            fprintf(stderr, "Day %d is outside the emulator's ranges.\n", day);
            return 1;
        }
        leaf_area += 0.05 * growth[0] - 0.04 * leaf_area;
    }
    printf("Leaf area at harvest: %.6f\n", leaf_area);
    return 0;
}
