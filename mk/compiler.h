/* Stops a build with an older compiler before it gives errors that do not name the cause. */
#if __GNUC__ < 16 && __clang_major__ < 22
#error "Cushion needs GCC 16 or Clang 22, or later. Name one, as in: make CC=gcc-16"
#endif
