glu_tablegen(GluTransformOps.td
  GluTransformOps.h.inc -gen-op-decls
  GluTransformOps.cpp.inc -gen-op-defs)
