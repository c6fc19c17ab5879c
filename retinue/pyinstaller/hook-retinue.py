"""What PyInstaller cannot find by following imports."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

# The metadata registers the planner "goap".
datas = collect_data_files("retinue", excludes=["pyinstaller"]) + copy_metadata("retinue")
# attrs, which trio uses, imports some of its modules only when they are asked for.
hiddenimports = ["retinue.runtime.workers.child", *collect_submodules("attr")]
