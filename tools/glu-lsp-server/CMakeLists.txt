glu_tool(glu-lsp-server GluCompiler)
