glu_tool(glu-opt GluCompiler)
