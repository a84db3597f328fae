glu_library(GluToVector
  BlockKernel.cpp
  GluToVector.cpp
  Multiply.cpp
  PackKernel.cpp
  Rows.cpp
  VectorBuilder.cpp
  WeightView.cpp
  LINK GluConversionCommon GluSchedule)
