ebb_library(ebb_diagnosis USES ebb_api FOLDERS pod node forecast)
