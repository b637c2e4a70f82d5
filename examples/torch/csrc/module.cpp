#include <Python.h>

// Importing the module loads this library, and so registers the operators.
PyMODINIT_FUNC PyInit__C() {
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C"};
  return PyModuleDef_Init(&module);
}
