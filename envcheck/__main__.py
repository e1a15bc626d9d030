from envcheck.launch import as_module

as_module()
