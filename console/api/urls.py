from django.urls import re_path

from console.api.errors import no_such_address
from console.shared.discovery import declared_in

urlpatterns = [url for urls in declared_in("console.api.views", "urlpatterns") for url in urls]
urlpatterns.append(re_path(r"", no_such_address))
