glu_tool(glu-compile GluAheadOfTime GluRunner)
