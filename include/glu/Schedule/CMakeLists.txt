glu_tablegen(Passes.td
  Passes.h.inc "-gen-pass-decls -name GluSchedule"
  Passes.md -gen-pass-doc)
