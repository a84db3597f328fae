glu_library(GluToVector
  BlockKernel.cpp
  GluToVector.cpp
  Int8Dot.cpp
  Multiply.cpp
  PackKernel.cpp
  QuantizedWeight.cpp
  Rows.cpp
  VectorBuilder.cpp
  WeightView.cpp
  LINK GluConversionCommon GluSchedule)
