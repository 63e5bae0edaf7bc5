#include <fusefit/fusefit.h>

int main(void) { return 0; }
