glu_tablegen(Passes.td
  Passes.h.inc "-gen-pass-decls -name GluConversion"
  Passes.md -gen-pass-doc)
