#include "guard/cover/place.h"

#include <stdlib.h>

void place_release(struct place *place)
{
    free(place->inner);
    free(place->path);
    free(place->stored);
}
