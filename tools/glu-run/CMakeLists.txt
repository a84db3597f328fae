glu_tool(glu-run GluRunner)
