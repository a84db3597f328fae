glu_library(GluToVector
  BlockKernel.cpp
  CompactWeight.cpp
  ExpertKernel.cpp
  GluToVector.cpp
  Int8Dot.cpp
  Multiply.cpp
  PackKernel.cpp
  Phases.cpp
  QuantizedWeight.cpp
  Rows.cpp
  TileReader.cpp
  VectorBuilder.cpp
  WeightView.cpp
  LINK GluConversionCommon GluSchedule)
