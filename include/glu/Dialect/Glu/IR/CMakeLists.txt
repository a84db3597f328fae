glu_tablegen(GluAttrs.td
  GluDialect.h.inc -gen-dialect-decls
  GluDialect.cpp.inc -gen-dialect-defs
  GluEnums.h.inc -gen-enum-decls
  GluEnums.cpp.inc -gen-enum-defs
  GluAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=glu"
  GluAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=glu")
glu_tablegen(GluInterfaces.td
  GluInterfaces.h.inc -gen-op-interface-decls
  GluInterfaces.cpp.inc -gen-op-interface-defs)
glu_tablegen(GluOps.td
  GluOps.h.inc -gen-op-decls
  GluOps.cpp.inc -gen-op-defs
  GluOps.md "-gen-dialect-doc -dialect=glu")
