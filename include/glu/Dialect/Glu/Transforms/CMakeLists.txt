glu_tablegen(Passes.td
  Passes.h.inc "-gen-pass-decls -name GluTransforms"
  Passes.md -gen-pass-doc)
